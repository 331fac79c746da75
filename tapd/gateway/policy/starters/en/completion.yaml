# Completion at an editor's cursor.
- name: short-completions
  when:
    - has_cursor: true
    - has_tools: false
  then:
    - inject_prompt:
        text: Complete only what belongs at the cursor, in the style of the code around it.
        at: system
    # For quicker completions, take the # from these lines:
    # - route: claude-haiku-4-5
    # - set: {max_tokens: 256}
