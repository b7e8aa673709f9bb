"""The rows of a job: aligning them with the other sites, their labels, and the columns that are offered on them."""
