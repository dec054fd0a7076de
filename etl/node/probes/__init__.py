"""Each probe reads one kind of hardware, and leaves out what it cannot know."""
