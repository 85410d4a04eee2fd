terraform {
  required_version = ">= 1.7"
  required_providers {
    aws = { source = "hashicorp/aws", version = ">= 6.0" }
  }
}

variable "name" {
  description = "The name of the rule, the connection, the API destination and their role."
  type        = string
  default     = "certcanon-events"
}

variable "url" {
  description = "The HTTPS address of a webhook of type eventbridge: https://HOST/hooks/NAME."
  type        = string
}

variable "token" {
  description = "That webhook's secret."
  type        = string
  sensitive   = true
}

variable "sources" {
  description = "Names of the secrets whose new versions start a pass. * is a wildcard."
  type        = set(string)
  default     = []
}

variable "source_buckets" {
  description = "Names of the S3 buckets, in this region, whose changes start a pass. Each must have EventBridge notifications turned on."
  type        = set(string)
  default     = []
}

locals {
  secret_events = {
    source      = ["aws.secretsmanager"]
    detail-type = ["Secret Label Updated"]
    detail = {
      name = [for name in var.sources : { wildcard = name }]
      # Other labels move too, certcanon's own among them.
      labelUpdated = ["AWSCURRENT"]
    }
  }
  bucket_events = {
    source      = ["aws.s3"]
    detail-type = ["Object Created", "Object Deleted"]
    detail      = { bucket = { name = var.source_buckets } }
  }

  # EventBridge refuses an empty list of names.
  patterns = concat(
    length(var.sources) > 0 ? [local.secret_events] : [],
    length(var.source_buckets) > 0 ? [local.bucket_events] : [],
  )
}

resource "aws_cloudwatch_event_rule" "this" {
  name          = var.name
  event_pattern = length(local.patterns) == 1 ? jsonencode(local.patterns[0]) : jsonencode({ "$or" = local.patterns })

  lifecycle {
    precondition {
      condition     = length(local.patterns) > 0
      error_message = "Give sources, source_buckets or both."
    }
  }
}

resource "aws_cloudwatch_event_connection" "this" {
  name               = var.name
  authorization_type = "API_KEY"

  auth_parameters {
    api_key {
      key   = "Authorization"
      value = "Bearer ${var.token}"
    }
  }
}

resource "aws_cloudwatch_event_api_destination" "this" {
  name                             = var.name
  connection_arn                   = aws_cloudwatch_event_connection.this.arn
  invocation_endpoint              = var.url
  http_method                      = "POST"
  invocation_rate_limit_per_second = 10
}

resource "aws_iam_role" "this" {
  name = var.name
  assume_role_policy = jsonencode({
    Version = "2012-10-17"
    Statement = [{
      Effect    = "Allow"
      Action    = "sts:AssumeRole"
      Principal = { Service = "events.amazonaws.com" }
      Condition = { ArnEquals = { "aws:SourceArn" = aws_cloudwatch_event_rule.this.arn } }
    }]
  })
}

resource "aws_iam_role_policy" "this" {
  name = var.name
  role = aws_iam_role.this.id
  policy = jsonencode({
    Version = "2012-10-17"
    Statement = [{
      Effect   = "Allow"
      Action   = "events:InvokeApiDestination"
      Resource = aws_cloudwatch_event_api_destination.this.arn
    }]
  })
}

resource "aws_cloudwatch_event_target" "this" {
  rule     = aws_cloudwatch_event_rule.this.name
  arn      = aws_cloudwatch_event_api_destination.this.arn
  role_arn = aws_iam_role.this.arn
}
