"""Other ways to do the job, and the ceilings. Each runs as a process of its own, on the core that emocause gets."""
