"""Sphinx's settings for the manual."""

import skcrbm

project = "skcrbm"
release = skcrbm.__version__
extensions = [
    "numpydoc",
    "sphinx.ext.autodoc",
    "sphinx.ext.autosummary",
    "sphinx_gallery.gen_gallery",
]
templates_path = ["_templates"]
exclude_patterns = ["_build", "_templates"]
html_theme = "furo"
html_show_copyright = False

autodoc_typehints = "none"
numpydoc_show_class_members = False
sphinx_gallery_conf = {
    "examples_dirs": "../examples",
    "gallery_dirs": "gallery",
    "download_all_examples": False,
    "write_computation_times": False,
    "within_subsection_order": "FileNameSortKey",
}
# scikit-learn's inherited docstrings refer to its own glossary and guide.
suppress_warnings = ["ref.ref", "ref.term"]
