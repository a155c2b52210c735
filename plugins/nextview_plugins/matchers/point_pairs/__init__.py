"""The matcher `point-pairs`: poses from point pair features, refined by ICP and compared with every view."""
