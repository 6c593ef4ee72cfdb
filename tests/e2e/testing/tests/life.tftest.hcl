variables {
  size = 1
}

run "setup" {
  module {
    source = "./zone"
  }
}

run "create" {
  variables {
    prefix = run.setup.name
  }
  assert {
    condition     = startswith(output.nodes[0], "zone") && length(terraform_data.node) == 1
    error_message = "The setup module did not name the node."
  }
}

run "grow" {
  variables {
    prefix = run.setup.name
    size   = 3
  }
  assert {
    condition     = length(output.nodes) == 3 && output.nodes[0] == "${random_pet.name.id}-0"
    error_message = "The nodes did not grow."
  }
}

run "a_variable_is_refused" {
  command = plan
  variables {
    size = 0
  }
  expect_failures = [var.size]
}

run "a_precondition_fails" {
  command = plan
  variables {
    prefix = "reserved"
  }
  expect_failures = [terraform_data.node]
}

run "a_check_fails" {
  command = plan
  variables {
    size = 4
  }
  expect_failures = [check.small]
}

run "only_a_target" {
  command = plan
  plan_options {
    target = [random_pet.name]
  }
  variables {
    size = 3
  }
}
