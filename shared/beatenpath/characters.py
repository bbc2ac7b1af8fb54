"""Characters that are unsafe in output, as regular expression character class contents.

The zero-width joiner and non-joiner are omitted, because Persian, Indic scripts and emoji require
them.
"""

# C0 and C1 controls, line and paragraph separators, and the other code points that XML 1.0 forbids.
CONTROLS = r"\x00-\x1f\x7f-\x9f\u2028\u2029\ud800-\udfff\ufffe\uffff"
# Unicode's Bidi_Control property, and the deprecated shaping controls that follow it.
BIDI_CONTROLS = r"\u061c\u200e\u200f\u202a-\u202e\u2066-\u206f"
