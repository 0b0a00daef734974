# From an SDK's name for a call to the IAM actions that it needs.

# How SDKs and CloudTrail name a service, in lower case and without spaces, where that isn't its IAM prefix.
prefixes:
  acmpca: acm-pca
  applicationautoscaling: application-autoscaling
  bedrockruntime: bedrock
  certificatemanager: acm
  cloudwatchevents: events
  cloudwatchlogs: logs
  cognitoidentityprovider: cognito-idp
  dynamodbstreams: dynamodb
  dynamodbv2: dynamodb
  ecrpublic: ecr-public
  efs: elasticfilesystem
  eksauth: eks-auth
  elasticloadbalancingv2: elasticloadbalancing
  emr: elasticmapreduce
  eventbridge: events
  identitymanagement: iam
  monitoring: cloudwatch
  opensearch: es
  resourcegroupstaggingapi: tag
  securitytoken: sts
  securitytokenservice: sts
  sesv2: ses
  sfn: states
  simplesystemsmanagement: ssm
  tagging: tag

# An action, and the operations that are authorised under its name.
renamed:
  s3:ListBucket: [ListObjects, ListObjectsV2, HeadBucket]
  s3:ListAllMyBuckets: [ListBuckets]
  s3:ListBucketVersions: [ListObjectVersions]
  s3:ListBucketMultipartUploads: [ListMultipartUploads]
  s3:ListMultipartUploadParts: [ListParts]
  s3:GetObject: [HeadObject, SelectObjectContent]
  s3:PutObject: [CreateMultipartUpload, InitiateMultipartUpload, UploadPart, CompleteMultipartUpload]
  s3:DeleteObject: [DeleteObjects]
  s3:GetEncryptionConfiguration: [GetBucketEncryption]
  s3:PutEncryptionConfiguration: [PutBucketEncryption]
  s3:GetLifecycleConfiguration: [GetBucketLifecycleConfiguration]
  s3:PutLifecycleConfiguration: [PutBucketLifecycleConfiguration]
  sqs:SendMessage: [SendMessageBatch]
  sqs:DeleteMessage: [DeleteMessageBatch]
  sqs:ChangeMessageVisibility: [ChangeMessageVisibilityBatch]
  sns:Publish: [PublishBatch]
  lambda:InvokeFunction: [Invoke]
  bedrock:InvokeModel: [Converse]
  bedrock:InvokeModelWithResponseStream: [ConverseStream]

# An operation's own action, the further ones that AWS checks with it, and when.
companions:
  s3:PutObject:
    s3:PutObjectTagging: the upload carries tags
    kms:GenerateDataKey: the bucket is encrypted with a KMS key
    s3:PutObjectAcl: the upload sets an ACL
    kms:Decrypt: a multipart upload goes to a bucket with a KMS key
  s3:GetObject:
    s3:ListBucket: the object doesn't exist
    kms:Decrypt: the object is encrypted with a KMS key
    s3:GetObjectVersion: the request names a version
  s3:DeleteObject:
    s3:DeleteObjectVersion: the request names a version
  sqs:SendMessage:
    kms:GenerateDataKey: the queue is encrypted with a KMS key
  sqs:ReceiveMessage:
    kms:Decrypt: the queue is encrypted with a KMS key
  sqs:CreateQueue:
    sqs:TagQueue: the queue is created with tags
  sns:Publish:
    kms:GenerateDataKey: the topic is encrypted with a KMS key
  secretsmanager:GetSecretValue:
    kms:Decrypt: the secret has a KMS key of its own
  secretsmanager:CreateSecret:
    secretsmanager:TagResource: the secret is created with tags
  ssm:GetParameter:
    kms:Decrypt: the parameter has a KMS key of its own
  ec2:CreateVolume:
    ec2:CreateTags: the volume is created with tags
  ec2:CreateSnapshot:
    ec2:CreateTags: the snapshot is created with tags
  ec2:RunInstances:
    iam:PassRole: the instance gets a profile
    ec2:CreateTags: it is launched with tags
  ec2:CreateFleet:
    ec2:RunInstances: it launches anything
    iam:PassRole: the instances get a profile
  elasticfilesystem:CreateAccessPoint:
    elasticfilesystem:TagResource: it is created with tags
  logs:CreateLogGroup:
    logs:TagResource: the group is created with tags

# boto3 doesn't print the service. Pods call these, and a name that two of them share stays unknown.
usual: [acm, athena, autoscaling, bedrock, cloudformation, cloudwatch, dynamodb, ec2, ecr, eks, eks-auth, elasticfilesystem,
  elasticloadbalancing, events, firehose, glue, iam, kafka, kinesis, kms, lambda, logs, rds, route53, s3, secretsmanager,
  ses, sns, sqs, ssm, sts]

# Patterns whose first group names a service.
services:
  - '\(Service: ([\w ]{2,40})[;,]'
  - '\barn:aws[a-z-]*:(?!iam:|sts:)([\w-]{2,40}):'
  - (?i)(?<![a-z0-9.-])(s3|sqs|sns|kms|ssm|dynamodb|kinesis|firehose|route53|secrets ?manager|athena)(?:a|fs)?(?![a-z0-9-])
  - \b([A-Z][A-Z0-9]{1,5}):? (?=[A-Z][a-z]{2,12}[A-Z])

# After a name, these make a host of what customers run or store, which is no API.
not_an_api: [cache, compute, dkr, eks, elb, rds]

# Verbs for reading. Each service has its own.
reading: [get, list, describe, fetch, find, discover, retrieve, resolve, load, query]

# Words that tell what a client of S3 was doing.
s3_verbs:
  s3:ListBucket: \blist-type=2\b
  s3:PutObject: (?i)\b(?:put|upload|writ|flush|(?<!bucket )(?<!object )(?<!backup )stor)(?:e|ing)?\b
  s3:GetObject: (?i)\bdownload
