"""A profile says which fields of a record are its lifetime, its keys and its amounts."""

from etl.profile.files import is_built_in
from etl.profile.loading import build_profile, load_profile
from etl.profile.model import Profile

__all__ = ["Profile", "build_profile", "is_built_in", "load_profile"]
