"""The topics, a client that outlasts its broker, and the state of every rig as a client sees it."""

from nextview.mqtt import messages, topics
from nextview.mqtt.broker import BrokerSettings, available
from nextview.mqtt.fleet import Fleet, KnownRig
from nextview.mqtt.link import Link
from nextview.mqtt.messages import Goal, Halt, Reply
from nextview.mqtt.topics import ANGLE, HALT, MOVE, PRESENCE, REPLY, TOPICS, Message, Topic

__all__ = [
    "ANGLE",
    "HALT",
    "MOVE",
    "PRESENCE",
    "REPLY",
    "TOPICS",
    "BrokerSettings",
    "Fleet",
    "Goal",
    "Halt",
    "KnownRig",
    "Link",
    "Message",
    "Reply",
    "Topic",
    "available",
    "messages",
    "topics",
]
