//! Readers and writers of fact files. Internal to Draupnir: no stable API.
