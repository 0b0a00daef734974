"""Where evidence comes from. The only users of boto3 and kubernetes."""
