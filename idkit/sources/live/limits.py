"""How long and how hard a live source tries."""

CONNECT_SECONDS = 8.0
ANSWER_SECONDS = 30.0
PLUGIN_SECONDS = 60.0  # for a kubeconfig's exec plugin
ATTEMPTS = 6  # when throttled, or on a 5xx
SILENT_ATTEMPTS = 2  # when nothing answers, since each one takes a whole timeout
BACKOFF_SECONDS = 0.25  # the first wait for the API server; it doubles
THREADS = 8
PAGE = 500  # Kubernetes objects
BULK_ROLES = 10  # from this many roles of one account on, reading all of IAM takes fewer calls
TRAIL_DAYS = 7
TRAIL_PAGES = 10  # of 50 events, for one role
TRAIL_PAUSE_SECONDS = 0.5  # CloudTrail allows two look-ups a second
