"""Maps a job to its result by driving the sites. It holds no key and sees no row."""
