# The objects of application.yaml, for OpenTofu. No block refers to another, which is its fastest way.

variable "namespace" {}
variable "applications" {}

locals {
  names = toset([for number in range(var.applications) : "app-${number}"])
}

resource "kubernetes_service_account_v1" "app" {
  for_each = local.names
  metadata {
    name      = each.key
    namespace = var.namespace
    labels    = { app = each.key }
  }
}

resource "kubernetes_config_map_v1" "app" {
  for_each = local.names
  metadata {
    name      = each.key
    namespace = var.namespace
    labels    = { app = each.key }
  }
  data = { LOG_LEVEL = "info", UPSTREAM = "http://${each.key}.example:8080" }
}

resource "kubernetes_service_v1" "app" {
  for_each = local.names
  metadata {
    name      = each.key
    namespace = var.namespace
    labels    = { app = each.key }
  }
  spec {
    selector = { app = each.key }
    port {
      name        = "http"
      port        = 80
      target_port = 8080
    }
  }
}

resource "kubernetes_deployment_v1" "app" {
  for_each         = local.names
  wait_for_rollout = false
  metadata {
    name      = each.key
    namespace = var.namespace
    labels    = { app = each.key }
  }
  spec {
    replicas = 2
    selector {
      match_labels = { app = each.key }
    }
    template {
      metadata {
        labels = { app = each.key }
      }
      spec {
        service_account_name = each.key
        container {
          name  = "app"
          image = "lab.invalid/shop:1"
          port {
            container_port = 8080
          }
          env_from {
            config_map_ref {
              name = each.key
            }
          }
          resources {
            requests = { cpu = "100m", memory = "128Mi" }
          }
        }
      }
    }
  }
}
