//! From a checked program to a flow graph. Internal to Draupnir: no stable API.
