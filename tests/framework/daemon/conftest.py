from support.stations import cans, client, daemon, library, mosquitto

__all__ = ["cans", "client", "daemon", "library", "mosquitto"]
