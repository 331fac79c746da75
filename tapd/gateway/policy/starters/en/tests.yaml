# Tests. Of the matching rules in one group, only the heaviest acts.
- name: focused-tests
  when:
    - is_test_file: true
  then:
    - inject_prompt: Test one behaviour in each test, and name the test after it.
    - group: test-style

- name: pytest-style
  when:
    - imports: pytest
  then:
    - inject_prompt: Write plain pytest functions, one behaviour each, with fixtures and parametrize.
    - group: test-style
    - weight: 0.8
