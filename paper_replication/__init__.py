"""The results of Zhang, Xu and Zhu (2022) and of Gollini and Murphy, redrawn with lsjm."""
