INSERT INTO revisions (name, value) VALUES ('saved', 0);
