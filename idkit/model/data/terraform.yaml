# What idkit knows of Terraform's resource types when it reviews a plan.

# The types that are applied to the snapshot, in that order: what is referred to comes first.
#   write, delete: the function under idkit.questions.review that applies it
#   named_by: the attributes that tell one object of AWS from another, to find a create that races a destroy
#   of_cluster: it names the cluster that it belongs to
known:
  aws_iam_openid_connect_provider: {write: iam.write_provider, delete: iam.delete_provider, named_by: [url]}
  aws_iam_policy: {write: iam.write_policy, delete: iam.delete_policy, named_by: [name]}
  aws_iam_role: {write: iam.write_role, delete: iam.delete_role, named_by: [name]}
  aws_iam_role_policy: {write: iam.write_inline, delete: iam.delete_inline, named_by: [role, name]}
  aws_iam_role_policy_attachment:
    {write: iam.write_attachment, delete: iam.delete_attachment, named_by: [role, policy_arn]}
  aws_iam_policy_attachment: {write: iam.write_attachment, delete: iam.delete_attachment}
  aws_iam_role_policies_exclusive: {write: iam.write_sole_inline}
  aws_iam_role_policy_attachments_exclusive: {write: iam.write_sole_attachments}
  aws_s3_bucket_policy: {write: iam.write_resource_policy, delete: iam.delete_resource_policy, named_by: [bucket]}
  aws_kms_key: {write: iam.write_resource_policy, delete: iam.delete_resource_policy}
  aws_kms_key_policy: {write: iam.write_resource_policy} # a key keeps its last policy
  aws_sqs_queue_policy: {write: iam.write_resource_policy, delete: iam.delete_resource_policy, named_by: [queue_url]}
  aws_secretsmanager_secret_policy:
    {write: iam.write_resource_policy, delete: iam.delete_resource_policy, named_by: [secret_arn]}
  aws_launch_template: {write: cluster.write_launch_template}
  aws_eks_pod_identity_association:
    write: cluster.write_association
    delete: cluster.delete_association
    named_by: [cluster_name, namespace, service_account]
    of_cluster: true
  aws_eks_addon:
    {write: cluster.write_addon, delete: cluster.delete_addon, named_by: [cluster_name, addon_name], of_cluster: true}
  aws_eks_access_entry:
    write: cluster.write_entry
    delete: cluster.delete_entry
    named_by: [cluster_name, principal_arn]
    of_cluster: true
  aws_eks_access_policy_association:
    write: cluster.write_access
    delete: cluster.delete_access
    named_by: [cluster_name, principal_arn, policy_arn]
    of_cluster: true
  kubernetes_service_account: &object {write: cluster.write_object, delete: cluster.delete_object}
  kubernetes_service_account_v1: *object
  kubernetes_config_map: *object
  kubernetes_config_map_v1: *object
  kubernetes_config_map_v1_data: {write: cluster.write_object} # it owns some keys, and not the object
  kubernetes_manifest: *object
  kubectl_manifest: *object
  helm_release: {write: cluster.write_release, delete: cluster.delete_release}
  kubernetes_annotations: {write: cluster.set_annotations, delete: cluster.set_annotations}

# The types of resource that a workload's settings may name, each with the attribute that holds its name.
named_in_settings:
  {aws_s3_bucket: bucket, aws_sqs_queue: name, aws_sns_topic: name, aws_dynamodb_table: name, aws_kinesis_stream: name,
   aws_kinesis_firehose_delivery_stream: name, aws_ssm_parameter: name}

# The types that affect identity and aren't interpreted. The first row whose pattern matches counts.
#   attributes: those, at any depth, by which it does
#   new_may_deny: whether a new one can take something from what runs; `by-policy` where its policy tells
#   of_vpc: it matters only in the cluster's VPC, where it may be the way to STS or EKS Auth
uninterpreted:
  - types: aws_(nat|internet)_gateway(_attachment)?|aws_route|aws_(default_)?route_table|aws_(main_)?route_table_association
    attributes: [id, vpc_id, subnet_id, connectivity_type, route, route_table_id, destination_cidr_block, gateway_id,
      nat_gateway_id, transit_gateway_id, vpc_endpoint_id, network_interface_id, vpc_peering_connection_id]
    of_vpc: true
  - types: aws_vpc_endpoint(_private_dns|_(route_table|subnet|security_group)_association)?
    attributes: [id, policy, service_name, private_dns_enabled, route_table_ids, subnet_ids, security_group_ids,
      vpc_endpoint_id, route_table_id, subnet_id, security_group_id]
    of_vpc: true
  - types: "aws_(ecr_repository|ecr_registry|sns_topic|vpc_endpoint|efs_file_system|\\w+_resource|msk_cluster\
      |backup_vault|(open|elastic)search_domain|codeartifact_\\w+_permissions|cloudwatch_event_bus\
      |api_gateway_rest_api|s3control_\\w*access_point|s3tables_table(_bucket)?|opensearchserverless_access)_policy"
    attributes: [policy, access_policies, policy_document, resource_policy]
    new_may_deny: by-policy
  - types: aws_iam_(user|group)_polic(ies|y_attachments)_exclusive
    attributes: [policy_names, policy_arns]
  - types: aws_iam_access_key
    attributes: [user, status]
  - types: aws_iam_instance_profile
    attributes: [role]
  - types: aws_iam_(user|group)_polic(y|y_attachment)|aws_iam_(user_)?group_membership
    attributes: [policy, policy_arn, groups, users]
  - types: aws_organizations_policy
    attributes: &organization [content, policy_id, target_id]
  - types: aws_organizations_policy_attachment
    attributes: *organization
    new_may_deny: always
  - types: aws_eks_cluster
    attributes: [authentication_mode, role_arn, node_role_arn]
  - types: aws_eks_(node_group|fargate_profile|capability)
    attributes: [node_role_arn, pod_execution_role_arn, role_arn, selector]
  - types: aws_(s3_bucket|sqs_queue|sns_topic|secretsmanager_secret)
    attributes: [policy]
  - types: aws_kms_grant
    attributes: [grantee_principal, operations]
  - types: aws_cloudformation_stack
    attributes: [template_body, template_url, parameters]
  - types: awscc_iam_\w+
    attributes: &awscc [assume_role_policy_document, policies, policy_document, managed_policy_arns, role_arn]
  - types: awscc_eks_\w+
    attributes: *awscc
    new_may_deny: always
  - types: kubernetes_(deployment|stateful_set|daemon_?set|cron_job|job|pod)(_v1)?
    attributes: [template, container, service_account_name, host_network]
    new_may_deny: always
  - types: kubernetes_env
    attributes: [env]
    new_may_deny: always
  - types: kubernetes_namespace(_v1)?
    attributes: [name]
  - types: kubernetes_network_policy(_v1)?
    attributes: [egress]
    new_may_deny: always
  - types: kubernetes_mutating_webhook_configuration(_v1)?
    attributes: [webhook]
