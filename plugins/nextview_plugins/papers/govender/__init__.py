"""Govender, Warrell, Torr and Nicolls: "Probabilistic Object and Viewpoint Models for Active Object Recognition".

Equation and section numbers in this package are the paper's. docs/first-paper.md lists what it leaves open.
"""
