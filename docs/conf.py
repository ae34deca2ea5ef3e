"""The manual's settings. `make docs` builds it."""

from importlib.metadata import version as installed_version

project = "fastsmo"
version = installed_version(project)
extensions = ["myst_parser", "numpydoc", "sphinx.ext.autosummary", "sphinx_gallery.gen_gallery"]
templates_path = ["_templates"]

html_theme = "furo"
html_title = project
html_show_copyright = False

default_role = "py:obj"
autodoc_inherit_docstrings = False
autodoc_typehints = "none"  # the docstrings give the types in words
numpydoc_class_members_toctree = False
numpydoc_show_class_members = False
suppress_warnings = ["ref.term"]  # inherited docstrings refer to scikit-learn's glossary
myst_enable_extensions = ["dollarmath"]
myst_heading_anchors = 3

sphinx_gallery_conf = {
    "examples_dirs": "../examples/gallery",
    "gallery_dirs": "gallery",
    "filename_pattern": r"\.py$",
    "within_subsection_order": "FileNameSortKey",
    "download_all_examples": False,
    "abort_on_example_error": True,
    "write_computation_times": False,
    "show_signature": False,
    "capture_repr": (),
}


def skip_member(app, what, name, member, skip, options):
    """A class's docstring has its attributes, and scikit-learn documents the methods that it gives us."""
    return skip or not callable(member) or not str(getattr(member, "__module__", "")).startswith(project)


def setup(app):
    app.connect("autodoc-skip-member", skip_member)
