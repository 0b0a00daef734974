"""Which AWS identity does a pod on EKS get, and why was it denied?"""
