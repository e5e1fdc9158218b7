description: Turns a folder of vendor notes into a table.
instructions: |
  The notes are the files that match vendors/*.md. List them, read each one, and use llm with a
  schema to take one row from each. Finish with the list of rows.
builtin: [list_files, read_file, llm]

# The rows are the answer as they stand, so no joiner call is needed.
controls: {direct_finish: true, read_only: true}
tools:
  llm: {max_concurrent: 8}

output_schema:
  type: array
  items:
    type: object
    required: [vendor, usd_per_tb_month, eu_region]
    additionalProperties: false
    properties:
      vendor: {type: string}
      usd_per_tb_month: {type: number}
      eu_region: {type: boolean}
