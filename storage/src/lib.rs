//! The budget, blocks, backings and dictionaries. Internal to Draupnir: no stable API.
