groundplan {
  encryption {
    recipients = ["age1zc7hw90zpdsdr3m32lsc28tjy87jnnp9m9cmv4uhxsh0t427aedsmk9clr"]
  }
}
