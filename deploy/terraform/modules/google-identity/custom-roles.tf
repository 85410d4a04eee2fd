# The predefined roles with these permissions allow far more. A custom role can be granted only within its own project.
locals {
  role_prefix = replace(var.name, "-", "_")

  upkeep_permissions = toset(concat(
    # Every pass reads a destination's settings, to see whether it is on hold.
    ["secretmanager.secrets.get"],
    var.in_place ? ["secretmanager.secrets.update", "secretmanager.versions.get"] : [],
    var.hold ? ["secretmanager.secrets.update", "secretmanager.versions.list"] : [],
    var.history ? ["secretmanager.versions.list"] : [],
    var.prune ? ["secretmanager.versions.list", "secretmanager.versions.destroy"] : [],
  ))
  upkept = { for name in var.destinations : name => local.secrets[name] }
}

resource "google_project_iam_custom_role" "upkeep" {
  for_each    = toset([for secret in local.upkept : secret.project])
  project     = each.key
  role_id     = "${local.role_prefix}_upkeep"
  title       = "${var.name}: marks, history and prune"
  permissions = local.upkeep_permissions
}

resource "google_secret_manager_secret_iam_member" "upkeep" {
  for_each  = { for name, secret in local.upkept : name => secret if secret.location == null }
  project   = each.value.project
  secret_id = each.value.id
  role      = google_project_iam_custom_role.upkeep[each.value.project].name
  member    = google_service_account.this.member
}

resource "google_secret_manager_regional_secret_iam_member" "upkeep" {
  for_each  = { for name, secret in local.upkept : name => secret if secret.location != null }
  project   = each.value.project
  location  = each.value.location
  secret_id = each.value.id
  role      = google_project_iam_custom_role.upkeep[each.value.project].name
  member    = google_service_account.this.member
}

resource "google_project_iam_custom_role" "certificates" {
  for_each = var.certificate_projects
  project  = each.key
  role_id  = "${local.role_prefix}_certificates"
  title    = "${var.name}: import certificates"
  permissions = [
    for permission in ["certs.get", "certs.list", "certs.create", "certs.update", "operations.get"] :
    "certificatemanager.${permission}"
  ]
}

resource "google_project_iam_member" "certificates" {
  for_each = google_project_iam_custom_role.certificates
  project  = each.key
  role     = each.value.name
  member   = google_service_account.this.member
}
