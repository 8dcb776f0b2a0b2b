"""Works out from the samples what files leave unsaid: unit, cuts, distance and kind of data."""
