"""Networks, behind small interfaces."""
