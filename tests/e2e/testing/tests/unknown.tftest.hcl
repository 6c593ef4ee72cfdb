run "an_assertion_that_needs_the_apply" {
  command = plan
  assert {
    condition     = random_pet.name.id == "unknown until the apply"
    error_message = "Never shown."
  }
}
