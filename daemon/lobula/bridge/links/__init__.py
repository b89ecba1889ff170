"""Bytes to and from the autopilot. A link never blocks, opens itself again, and keeps nothing for later.

pymavlink's own connections wait while they reconnect and let the kernel queue without limit, so only its
spelling of addresses is kept.
"""
