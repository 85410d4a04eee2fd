locals {
  certificate_arns  = [for name in var.certificates : name if startswith(name, "arn:")]
  certificate_names = [for name in var.certificates : name if !startswith(name, "arn:")]

  every_certificate = "arn:${local.partition}:acm:*:${local.account}:certificate/*"
  reads_acm         = var.scan || length(var.certificates) > 0

  # A name is only a tag, so the statements for names cover every certificate, and a condition narrows them.
  named_certificates = length(local.certificate_names) > 0 ? [local.every_certificate] : []
  has_our_name       = { StringLike = { "aws:ResourceTag/certcanon:name" = local.certificate_names } }
  only_the_hold_tag  = { "ForAllValues:StringEquals" = { "aws:TagKeys" = ["certcanon:hold"] } }

  acm_statements = [
    {
      Sid      = "FindCertificates"
      Action   = ["acm:ListCertificates", "tag:GetResources"]
      Resource = local.reads_acm ? ["*"] : []
    },
    {
      # Finding a name means reading every certificate's tags. None of these gives a key.
      Sid      = "ReadCertificates"
      Action   = ["acm:ListTagsForCertificate", "acm:DescribeCertificate", "acm:GetCertificate"]
      Resource = local.reads_acm ? [local.every_certificate] : []
    },
    {
      Sid      = "RenewByArn"
      Action   = ["acm:ImportCertificate"]
      Resource = local.certificate_arns
    },
    {
      Sid       = "RenewByName"
      Action    = ["acm:ImportCertificate"]
      Resource  = local.named_certificates
      Condition = local.has_our_name
    },
    {
      # IAM cannot tell tagging at a first import from tagging later, so this also lets it put its names on other certificates.
      Sid       = "ImportFirst"
      Action    = ["acm:ImportCertificate", "acm:AddTagsToCertificate"]
      Resource  = var.create_secrets ? local.named_certificates : []
      Condition = { StringLike = { "aws:RequestTag/certcanon:name" = local.certificate_names } }
    },
    {
      # Each import is recorded in a tag, so that an idle pass need not read the certificate.
      Sid       = "RecordImport"
      Action    = ["acm:AddTagsToCertificate"]
      Resource  = local.named_certificates
      Condition = merge(local.has_our_name, { "ForAllValues:StringEquals" = { "aws:TagKeys" = ["certcanon:import"] } })
    },
    {
      Sid       = "HoldByArn"
      Action    = ["acm:AddTagsToCertificate", "acm:RemoveTagsFromCertificate"]
      Resource  = var.hold ? local.certificate_arns : []
      Condition = local.only_the_hold_tag
    },
    {
      Sid       = "HoldByName"
      Action    = ["acm:AddTagsToCertificate", "acm:RemoveTagsFromCertificate"]
      Resource  = var.hold ? local.named_certificates : []
      Condition = merge(local.has_our_name, local.only_the_hold_tag)
    },
  ]
}
