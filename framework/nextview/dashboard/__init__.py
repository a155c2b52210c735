"""The web page. Its server is a plain MQTT client, and knows nothing of a rig but its topics."""
