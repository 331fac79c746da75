# 类型。可用 `tapd policy explain REQUEST.json` 试验规则。
- name: python-types
  when:
    - language: python
    - has_functions: true
    - is_test_file: false
  then:
    - inject_prompt: 请为新函数加上类型注解。

- name: typescript-types
  when:
    - language: typescript
    - has_code: true
  then:
    - inject_prompt: 请保持类型严格：用 unknown 并收窄类型，不要用 any。
