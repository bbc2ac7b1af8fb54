"""The prize model: each landmark's value for one traveller's trip."""
