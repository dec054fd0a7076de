"""A profile says which fields of a record are its lifetime, its keys and its amounts."""

from etl.profile.model import Profile, is_built_in, load_profile

__all__ = ["Profile", "is_built_in", "load_profile"]
