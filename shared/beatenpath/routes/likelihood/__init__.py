"""The maximum-likelihood route search of Kurashima et al. (2010)."""
