"""The audit: a check per file, each giving findings; and the groups that splits keep whole."""
