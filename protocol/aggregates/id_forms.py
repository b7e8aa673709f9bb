"""The traits in an `IdForm` that tell whether the policy's `id_format` would find more matches.

The coordinator learns what most of a site's IDs seem to be, and whether `min_count` of them are written unusually.
"""

EMAILS = "e-mail addresses"
PHONES = "phone numbers"
NONSTANDARD = "not in standard form"
"""Some addresses or numbers are not written as `id_format` would write them."""
MIXED = "mixed styles"
"""The site writes its own IDs in several ways, so matches can be lost even to a site whose form is the same."""

HINTS = (EMAILS, PHONES, NONSTANDARD, MIXED)
