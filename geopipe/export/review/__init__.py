"""A review's questions, to and from the files that a person sees."""
