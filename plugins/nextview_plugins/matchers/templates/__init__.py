"""The matcher `templates`: finds the taught photos in a frame, by colour and edges, and aligns them.

Teaching:  masks -> templates, with flow and points -> template_cache
A view:    pyramid -> shortlist -> align, in frame_search
"""
