# React. Two rules derive the fact is_react, and a third needs it.
- name: react-code
  when:
    - has_jsx: true
    - imports_react: true
  then:
    - derive: is_react

- name: react-hooks
  when:
    - hooks: "use*"
    - has_jsx: true
  then:
    - derive: is_react

- name: function-components
  when:
    - is_react: true
  then:
    - inject_prompt: Write function components with hooks, not classes.

- name: effects-clean-up
  when:
    - has_use_effect: true
  then:
    - inject_prompt: List every dependency of an effect, and clean up what it starts.
