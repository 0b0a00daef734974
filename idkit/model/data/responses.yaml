# The AWS responses that idkit reads, by the field that marks each. `Shape` in idkit/sources/parse/responses.py describes
# a row, with its base `Layout`. Under `fields`, each way of reading a value maps the record's fields to their paths in the response.

cluster:
  inner: name
  of_cluster: true
  arn: arn
  record: EksCluster
  collection: cluster
  fields:
    arn: {arn: arn}
    required: {name: name}
    text:
      endpoint: endpoint
      issuer: identity.oidc.issuer
      version: version
      authentication_mode: accessConfig.authenticationMode
      auto_node_role: computeConfig.nodeRoleArn
      ip_family: kubernetesNetworkConfig.ipFamily
      role: roleArn
      vpc: resourcesVpcConfig.vpcId
    switch: {auto_mode: computeConfig.enabled}
    time: {created: createdAt}

addons:
  of_cluster: true
  read: addons
  record: Addon
  collection: addons
  bare: true
  fields: {text: {name: name}}
  only_listed: true

addon:
  inner: addonName
  of_cluster: true
  arn: addonArn
  record: Addon
  collection: addons
  times: [modifiedAt]
  fields:
    required: {name: addonName}
    text: {version: addonVersion, status: status, role: serviceAccountRoleArn}
    by-idkit: {by_idkit: tags.made-by}

capabilities:
  of_cluster: true
  arn: arn
  names: capabilities
  record: Capability
  collection: capabilities
  only_listed: true
  fields:
    required: {name: capabilityName}
    text: {type: type}

capability:
  inner: capabilityName
  of_cluster: true
  arn: arn
  record: Capability
  collection: capabilities
  fields:
    required: {name: capabilityName, role: roleArn}
    text: {type: type}

nodegroups: {of_cluster: true, bare: true, names: nodegroups, collection: nodegroups}

nodegroup:
  inner: nodegroupName
  of_cluster: true
  arn: nodegroupArn
  record: Nodegroup
  collection: nodegroups
  times: [modifiedAt]
  fields:
    required: {name: nodegroupName}
    text: {role: nodeRole}

fargateProfileNames: {of_cluster: true, bare: true, names: fargate-profiles, collection: fargate_profiles}

fargateProfile:
  inner: fargateProfileName
  of_cluster: true
  arn: fargateProfileArn
  record: FargateProfile
  collection: fargate_profiles
  fields:
    required: {name: fargateProfileName}
    text: {role: podExecutionRoleArn}
    texts: {subnets: subnets}
  lists:
    selectors:
      {record: FargateSelector, within: selectors, fields: {text: {namespace: namespace}, labels: {labels: labels}}}

associations:
  of_cluster: true
  arn: associationArn
  read: associations
  record: Association
  collection: associations
  key: "{namespace}/{service_account}"
  only_listed: true
  fields:
    required: {namespace: namespace, service_account: serviceAccount}
    text: {id: associationId, owner: ownerArn}
    manager: {manager: tags}

association:
  inner: serviceAccount
  of_cluster: true
  arn: associationArn
  record: Association
  collection: associations
  key: "{namespace}/{service_account}"
  fields:
    required: {namespace: namespace, service_account: serviceAccount, role: roleArn}
    text:
      id: associationId
      owner: ownerArn
      target_role: targetRoleArn
      external_id: externalId
      identity_template: workloadIdentityConfig.templateArn
      identity_provider: workloadIdentityConfig.providerArn
    switch: {tags_disabled: disableSessionTags, workload_identity: workloadIdentityConfig.enabled}
    document: {policy: policy}
    time: {created: createdAt, modified: modifiedAt}
    manager: {manager: tags}

accessEntries:
  of_cluster: true
  read: access-entries
  record: AccessEntry
  collection: access_entries
  key: "{principal}"
  bare: true
  fields: {text: {principal: name}}
  only_listed: true

accessEntry:
  inner: principalArn
  of_cluster: true
  arn: accessEntryArn
  record: AccessEntry
  collection: access_entries
  key: "{principal}"
  amends: true
  times: [modifiedAt]
  defaults: {type: STANDARD}
  fields:
    required: {principal: principalArn}
    text: {type: type, username: username}
    texts: {groups: kubernetesGroups}
    time: {created: createdAt}
    manager: {manager: tags}

associatedAccessPolicies: {of_cluster: true, whole: true, parser: access-policies, bears_on: [access-entry]}

Reservations:
  arn: IamInstanceProfile.Arn
  within: Instances
  record: Instance
  collection: instances
  key: "{id}"
  times: [LaunchTime]
  fields:
    required: {id: InstanceId}
    text: {profile: IamInstanceProfile.Arn, subnet: SubnetId, zone: Placement.AvailabilityZone}
    each: {groups: SecurityGroups/GroupId, subnets: NetworkInterfaces/SubnetId}
    present: {public: PublicIpAddress}
    on-or-off: {imds_enabled: MetadataOptions.HttpEndpoint, tokens_required: MetadataOptions.HttpTokens}
    number: {hop_limit: MetadataOptions.HttpPutResponseHopLimit}
    tags: {tags: Tags}

RouteTables:
  of_cluster: true
  read: route-tables
  record: RouteTable
  collection: route_tables
  key: "{id}"
  fields:
    required: {id: RouteTableId, vpc: VpcId}
    text: {account: OwnerId}
    each: {subnets: Associations/SubnetId}
    any: {main: Associations/Main}
  lists:
    routes:
      record: VpcRoute
      within: Routes
      defaults: {state: active, target: a target of a new kind}
      fields:
        text:
          state: State
          destination: DestinationCidrBlock DestinationIpv6CidrBlock DestinationPrefixListId
          target: GatewayId NatGatewayId TransitGatewayId VpcPeeringConnectionId NetworkInterfaceId InstanceId
            EgressOnlyInternetGatewayId LocalGatewayId CarrierGatewayId CoreNetworkArn

VpcEndpoints:
  of_cluster: true
  read: vpc-endpoints
  record: VpcEndpoint
  collection: endpoints
  key: "{id}"
  defaults: {state: available, type: Interface}
  fields:
    required: {id: VpcEndpointId, vpc: VpcId, service: ServiceName}
    text: {type: VpcEndpointType, state: State}
    switch: {private_dns: PrivateDnsEnabled, inbound_only: DnsOptions.PrivateDnsOnlyForInboundResolverEndpoint}
    each: {groups: Groups/GroupId}
    texts: {subnets: SubnetIds, route_tables: RouteTableIds}
    document: {policy: PolicyDocument}

NatGateways:
  of_cluster: true
  read: nat-gateways
  record: NatGateway
  collection: nat_gateways
  key: "{id}"
  fields:
    required: {id: NatGatewayId, vpc: VpcId}
    text: {subnet: SubnetId, state: State, type: ConnectivityType}

SecurityGroups:
  of_cluster: true
  read: security-groups
  record: SecurityGroup
  collection: security_groups
  key: "{id}"
  fields:
    required: {id: GroupId}
    text: {vpc: VpcId}
    https-peers: {inbound: IpPermissions, outbound: IpPermissionsEgress}

SecurityGroupRules: {of_cluster: true, read: security-groups, parser: group-rule, bears_on: [security-groups]}

AutoScalingGroups:
  arn: AutoScalingGroupARN
  record: Resource
  collection: resources
  key: "{arn}"
  defaults: {policy: {}}
  fields:
    required: {arn: AutoScalingGroupARN}
    tags: {tags: Tags}

# Get… and the authorization details each leave out something that the other tells.
User: &principal
  inner: Arn
  arn: Arn
  bears_on: &iam [iam-roles, principal, permissions, policy]
  record: Principal
  collection: principals
  amends: true
  fields: &of-principal
    arn: {arn: Arn}
    text: {id: RoleId UserId GroupId, boundary: PermissionsBoundary.PermissionsBoundaryArn}
    tags: {tags: Tags}
    number: {max_session: MaxSessionDuration}
    time: {created: CreateDate, last_used: RoleLastUsed.LastUsedDate}
    role-manager: {manager: Tags}

Role:
  <<: *principal
  fields: {<<: *of-principal, trust: {trust: AssumeRolePolicyDocument}}

GroupDetailList: &details
  <<: *principal
  inner: ""
  fields: &of-details
    <<: *of-principal
    inline: {inline: RolePolicyList UserPolicyList GroupPolicyList}
    attached: {attached: AttachedManagedPolicies}
    texts: {groups: GroupList}

UserDetailList: {<<: *details, read: iam-users}

RoleDetailList:
  <<: *details
  read: iam-roles
  parser: profiles-of-role
  fields: {<<: *of-details, trust: {trust: AssumeRolePolicyDocument}}

Policies: {arn: Arn, parser: managed-policy, bears_on: *iam}
InstanceProfile: {inner: Arn, arn: Arn, parser: instance-profile, bears_on: [instance-profile]}

OpenIDConnectProviderList:
  arn: Arn
  read: providers
  record: Provider
  collection: providers
  key: "{arn}"
  only_listed: true
  fields:
    arn: {arn: Arn}

UserId: {whole: true, arn: Arn}  # sts get-caller-identity, which only names its folder's account
ClientIDList: {whole: true, parser: provider}
Policy: {inner: PolicySummary, parser: guardrail, bears_on: [guardrails, resource]}

# These mark no response, and only tell what a broken file was.
IsTruncated: {bears_on: *iam}
Url: {bears_on: [provider]}

# s3api get-bucket-policy, dynamodb and secretsmanager get-resource-policy, lambda get-policy, kms get-key-policy,
# sqs get-queue-attributes and sns get-topic-attributes. No one field marks them all.
resource-policy:
  whole: true
  parser: resource-policy
  policy_at: [Policy, ResourcePolicy, Attributes.Policy]
  resource_at: [ARN, Attributes.QueueArn, Attributes.TopicArn]
