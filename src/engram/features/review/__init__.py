"""The inbox, in which the user settles what is doubtful, and taking decisions back."""
