terraform {
  required_version = ">= 1.7"
  required_providers {
    aws = { source = "hashicorp/aws", version = ">= 6.0" }
  }
}

data "aws_caller_identity" "current" {}
data "aws_partition" "current" {}
data "aws_region" "current" {}

locals {
  partition = data.aws_partition.current.partition
  regions   = coalescelist(tolist(var.regions), [data.aws_region.current.region])
  account   = data.aws_caller_identity.current.account_id
  prefixes  = [for region in local.regions : "arn:${local.partition}:secretsmanager:${region}:${local.account}:secret"]

  # The default outbox lies in the folder of a destination. It goes on in NAME-1 and so on when one secret has too many versions.
  outboxes = [for name in var.destinations : "${strcontains(name, "*") ? split("*", name)[0] : regex("^(?:.*/)?", name)}certcanon-outbox*" if !endswith(name, "*")]

  # Secrets Manager ends each ARN with six random characters.
  sources      = [for pair in setproduct(local.prefixes, var.sources) : "${pair[0]}:${pair[1]}-??????"]
  destinations = [for pair in setproduct(local.prefixes, setunion(var.destinations, local.outboxes)) : "${pair[0]}:${pair[1]}-??????"]
  buckets      = [for name in var.source_buckets : "arn:${local.partition}:s3:::${name}"]

  statements = [
    {
      Sid      = "Read"
      Action   = ["secretsmanager:GetSecretValue", "secretsmanager:DescribeSecret"]
      Resource = var.scan ? formatlist("%s:*", local.prefixes) : concat(local.sources, local.destinations)
    },
    {
      # The accepted version, holds and prune only move labels, so these cover them too.
      Sid      = "WriteAndRollBack"
      Action   = ["secretsmanager:PutSecretValue", "secretsmanager:UpdateSecretVersionStage", "secretsmanager:ListSecretVersionIds"]
      Resource = local.destinations
    },
    {
      Sid      = "Create"
      Action   = ["secretsmanager:CreateSecret", "secretsmanager:TagResource"]
      Resource = var.create_secrets ? local.destinations : []
    },
    {
      # These two cannot be narrowed. A batch still returns only the values that Read allows.
      Sid      = "Find"
      Action   = concat(["secretsmanager:BatchGetSecretValue"], var.list_secrets || var.scan ? ["secretsmanager:ListSecrets"] : [])
      Resource = ["*"]
    },
    {
      Sid      = "ReadDrops"
      Action   = ["s3:ListBucket", "s3:GetObject"]
      Resource = concat(local.buckets, [for bucket in local.buckets : "${bucket}/*"])
    },
    {
      Sid       = "UseKeys"
      Action    = ["kms:Decrypt", "kms:GenerateDataKey"]
      Resource  = var.kms_key_arns
      Condition = { StringEquals = { "kms:ViaService" = formatlist("secretsmanager.%s.amazonaws.com", local.regions) } }
    },
    {
      # A bucket may be in any region.
      Sid       = "DecryptDrops"
      Action    = ["kms:Decrypt"]
      Resource  = var.bucket_kms_key_arns
      Condition = { StringLike = { "kms:ViaService" = distinct(["s3.*.amazonaws.com", "s3.*.${data.aws_partition.current.dns_suffix}"]) } }
    },
    {
      # A session from EKS Pod Identity passes its tags on, which needs TagSession.
      Sid      = "AssumeRoles"
      Action   = ["sts:AssumeRole", "sts:TagSession"]
      Resource = var.assume_role_arns
    },
  ]
}

resource "aws_iam_role" "this" {
  name = var.name
  assume_role_policy = coalesce(var.assume_role_policy, jsonencode({
    Version = "2012-10-17"
    Statement = [{
      Effect    = "Allow"
      Action    = ["sts:AssumeRole", "sts:TagSession"]
      Principal = { Service = "pods.eks.amazonaws.com" }
    }]
  }))
}

resource "aws_iam_role_policy" "this" {
  name = var.name
  role = aws_iam_role.this.id
  policy = jsonencode({
    Version = "2012-10-17"
    Statement = [
      for statement in concat(local.statements, local.acm_statements) :
      merge(statement, { Effect = "Allow" }) if length(statement.Resource) > 0
    ]
  })
}

output "role_arn" {
  description = "The role to run certcanon as."
  value       = aws_iam_role.this.arn
}
