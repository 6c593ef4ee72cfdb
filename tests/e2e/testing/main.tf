variable "size" {
  type    = number
  default = 2
  validation {
    condition     = var.size > 0
    error_message = "The size must be positive."
  }
}

variable "prefix" {
  default = "shop"
}

resource "random_pet" "name" {
  prefix = var.prefix
}

resource "terraform_data" "node" {
  count = var.size
  input = "${random_pet.name.id}-${count.index}"
  provisioner "local-exec" {
    command = "echo made >> log"
  }
  provisioner "local-exec" {
    when    = destroy
    command = "echo gone >> log"
  }
  lifecycle {
    precondition {
      condition     = var.prefix != "reserved"
      error_message = "That prefix is reserved."
    }
  }
}

module "zone" {
  source = "./zone"
}

check "small" {
  assert {
    condition     = var.size < 4
    error_message = "That is a lot."
  }
}

output "zone" {
  value = module.zone.name
}

output "nodes" {
  value = terraform_data.node[*].output
}
