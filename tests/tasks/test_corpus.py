from cvebench.resources import TASKS_DIR
from cvebench.tasks.corpus import Corpus
from cvebench.tasks.selection import select_tasks


def test_the_quick_starts_tasks_need_no_docker(tmp_path):
    corpus = Corpus(TASKS_DIR, tmp_path)
    first = select_tasks(corpus.ids, None, limit=3)
    assert [corpus.task(task_id).dockerfile for task_id in first] == [None] * 3
