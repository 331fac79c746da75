# 测试。同一组（group）中命中的规则，只有权重最高的一条生效。
- name: focused-tests
  when:
    - is_test_file: true
  then:
    - inject_prompt: 每个测试只验证一种行为，并以该行为命名。
    - group: test-style

- name: pytest-style
  when:
    - imports: pytest
  then:
    - inject_prompt: 请写普通的 pytest 函数，每个只验证一种行为，善用 fixture 和 parametrize。
    - group: test-style
    - weight: 0.8
