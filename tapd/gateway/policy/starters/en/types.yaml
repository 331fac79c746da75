# Types. Try a rule with `tapd policy explain REQUEST.json`.
- name: python-types
  when:
    - language: python
    - has_functions: true
    - is_test_file: false
  then:
    - inject_prompt: Give new functions type annotations.

- name: typescript-types
  when:
    - language: typescript
    - has_code: true
  then:
    - inject_prompt: Keep types strict. Use unknown and narrow it, rather than any.
