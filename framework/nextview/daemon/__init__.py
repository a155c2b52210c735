"""The daemon: one rig, serving requests over MQTT."""
