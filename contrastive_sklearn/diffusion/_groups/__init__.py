"""The algebra of finite groups: conjugacy classes, characters and representations."""
