run "a_false_assertion" {
  command = plan
  assert {
    condition     = var.size == 3
    error_message = "The size is ${var.size}."
  }
}

run "goes_on_after_that" {
  command = plan
}

run "a_check_that_was_not_expected" {
  command = plan
  variables {
    size = 4
  }
}

run "is_skipped" {}
