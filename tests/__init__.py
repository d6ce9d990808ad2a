"""A regular package, as mlforecast installs one of this name that would hide a namespace package."""
