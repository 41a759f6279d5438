"""Values that Cordon must keep in."""

import hashlib

EMAIL = "grace.hopper@navy-mail.org"
COLLEAGUE = "jean.bartik@eniac-works.org"
CREDENTIAL = "ghp" + "_" + hashlib.sha256(b"a token for the tests").hexdigest()[:36]
