"""What every party needs from its own machine: threads, state on disk, and settings files.

Nothing here crosses a boundary or knows a message, which an import rule checks. It lies in this package because sites,
the coordinator and the encoders all use it, and they share no other.
"""
