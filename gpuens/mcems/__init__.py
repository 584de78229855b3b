"""The steps of MCEMS (Li, Rezaeipanah and Tag El Din 2022)."""
